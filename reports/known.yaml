# Accepted findings. They keep their status in every report, but fail no gate.
# `apitest known add DIR ID --reason TEXT` adds an entry, and `apitest known stale DIR` finds those to remove.
#
# Only `api` and `reason` are needed; every other field narrows the entry. In a pattern, `*` stands for any text and
# nothing else is special. The first five fields, `status` and `stage` also take a list. See docs/known.md.
#
#   - api: paddle.pow               # a pattern for the API's name
#     case: '*"float64"*'           # a pattern for the whole case
#     device: cpu
#     mode: accuracy
#     variation: plain
#     versions: ">=3.2,<3.4"        # or one release, such as 3.3
#     status: imprecise             # by default, any finding
#     stage: forward
#     message: "*only as precise as float32*"
#     reason: The exponent is rounded to float32.
#     link: https://github.com/PaddlePaddle/Paddle/issues
#
#   - api: paddle.linalg.eig*
#     device: xpu
#     skip: true                    # do not run these cases on this device; they count as `skipped`
#     reason: The kernel hangs the card.
version: 1
findings:
