# The system under a paddlepaddle-xpu build, for the Kunlun P800. build.Dockerfile goes on top.
#
# The base has the XRE runtime. The wheels are for Python 3.10 alone, which need not be its python3.
ARG BASE_IMAGE=ccr-2vdh3abv-pub.cnc.bj.baidubce.com/device/paddle-xpu:ubuntu20-x86_64-gcc84-py310
FROM ${BASE_IMAGE}

COPY ensure-packages /usr/local/bin/
ARG APT_MIRROR
RUN PYTHON="$(command -v python3.10 || command -v python3)" && export PYTHON \
    && ensure-packages libgomp1 python-venv && "${PYTHON}" -m venv /opt/venv
