# The Paddle builds that apitest knows by name. docs/builds.md describes this file.
version: 1

# What every build gets beside Paddle, so that two builds are judged by the same yardstick.
reference:
  torch: 2.13.0
  torch_index: https://download.pytorch.org/whl/cpu
  # The newest for Python 3.10. NumPy 2.4 breaks Paddle.
  numpy: 2.2.6

builds:
  release-cpu:
    paddle: 3.3.1
  previous-cpu:
    paddle: 3.2.2

compare:
  - base: previous-cpu
    head: release-cpu
