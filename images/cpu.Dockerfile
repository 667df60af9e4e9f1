# One CPU build of Paddle, with torch and apitest. Build it from the top of the checkout.
ARG BASE_IMAGE=python:3.11-slim-bookworm
FROM ${BASE_IMAGE}

# Paddle's wheel links against GNU OpenMP.
RUN apt-get update -q && apt-get install -qy --no-install-recommends libgomp1 && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml README.md matrix.yaml /source/
COPY apitest /source/apitest
COPY tools/install_frameworks.py /source/
ARG BUILD=release-cpu
ENV PATH=/opt/apitest/bin:$PATH
RUN python3 -m venv /opt/apitest \
    && export PIP_NO_CACHE_DIR=1 \
    && pip install -q /source \
    && python /source/install_frameworks.py --build "${BUILD}" paddle torch \
    && python -c "import paddle, torch"

# Paddle writes a cache under HOME, whoever the user is.
ENV HOME=/tmp
WORKDIR /work
ENTRYPOINT ["apitest"]
