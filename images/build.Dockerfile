# One build of Paddle, with torch and apitest, on top of a device's Dockerfile. `apitest matrix build` writes the
# folders that are copied here. The layers go from what changes least to what changes most.
ARG SYSTEM_IMAGE=apitest-system:cpu
FROM ${SYSTEM_IMAGE}

# A container runs as the caller, who has no account here. /tmp stays free, since inputs are mounted where they lie.
ENV PATH=/opt/venv/bin:$PATH HOME=/var/tmp TMPDIR=/var/tmp USER=apitest
ARG PIP_INDEX_URL
ARG PIP_EXTRA_INDEX_URL
ARG PIP_TRUSTED_HOST
COPY pip-steps /usr/local/bin/

COPY steps/torch /steps/torch
RUN pip-steps torch

COPY steps/apitest /steps/apitest
RUN pip-steps apitest && python -c "import torch"

COPY steps/paddle /steps/paddle
ARG DEVICE
# Importing compiles what is needed and no more, but a device's wheel loads only beside its driver.
RUN pip-steps paddle \
    && if [ "${DEVICE}" = cpu ]; then python -c "import paddle"; \
    else python -m compileall -q /opt/venv/lib/python3*/site-packages/paddle || true; fi \
    && rm -rf /var/tmp/.cache

COPY steps/mode /steps/mode
ARG APT_MIRROR
ARG COMPILER
RUN pip-steps mode && if [ -n "${COMPILER}" ]; then ensure-packages g++ python-headers; fi

ENV PYTHONPATH=/opt/apitest APITEST_IN_BUILD=1
ENTRYPOINT ["python", "/opt/apitest/launch.py"]
COPY source /opt/apitest
RUN python -m compileall -q /opt/apitest
