# The system under a CPU build, or under a custom device's. build.Dockerfile goes on top.
ARG BASE_IMAGE=python:3.11-slim-bookworm
FROM ${BASE_IMAGE}

COPY ensure-packages /usr/local/bin/
ARG APT_MIRROR
# Paddle's wheel links against GNU OpenMP.
RUN ensure-packages libgomp1 python-venv && python3 -m venv /opt/venv
