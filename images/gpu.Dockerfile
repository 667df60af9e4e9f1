# The system under a paddlepaddle-gpu build. build.Dockerfile goes on top.
#
# The wheel brings CUDA and cuDNN as nvidia-* packages, and the NVIDIA container toolkit lends the host's driver, so
# the base needs no CUDA. For nvcc or compute-sanitizer, name an nvidia/cuda devel image as the base.
ARG BASE_IMAGE=python:3.11-slim-bookworm
FROM ${BASE_IMAGE}

COPY ensure-packages /usr/local/bin/
ARG APT_MIRROR
RUN ensure-packages libgomp1 python-venv && python3 -m venv /opt/venv

# "utility" is NVML, through which the cards are found.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
