# BASE is any image with Python 3.11 or later as python3, and its venv module.
ARG BASE=python:3.11-slim-bookworm

FROM ${BASE} AS build
WORKDIR /src
RUN python3 -m venv /opt/schedaudit
COPY pyproject.toml constraints.txt README.md ./
COPY operator operator
# Unlike the flag, the variable also pins the build backend.
RUN PIP_CONSTRAINT=/src/constraints.txt /opt/schedaudit/bin/pip install --no-cache-dir '.[cel]' \
    && /opt/schedaudit/bin/pip uninstall --yes pip setuptools

FROM ${BASE}
COPY --from=build /opt/schedaudit /opt/schedaudit
# kopf asks for the user's name, and the uid has no entry in /etc/passwd.
ENV PATH=/opt/schedaudit/bin:/usr/local/bin:/usr/bin:/bin \
    PYTHONUNBUFFERED=1 \
    HOME=/tmp \
    USER=schedaudit
# The user is numeric so that the kubelet can verify runAsNonRoot.
USER 65532:65532
ENTRYPOINT ["schedaudit"]
CMD ["operator"]
