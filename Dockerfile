# Any image with a shell, pip and Python 3.15 or later, and glibc 2.39 or later for orjson's wheel.
ARG BASE_IMAGE=python:3.15-slim

FROM ${BASE_IMAGE} AS wheel
COPY requirements/build.txt /tmp/
RUN pip install --no-cache-dir --no-deps --requirement /tmp/build.txt
COPY . /source
RUN pip wheel --no-cache-dir --no-deps --no-build-isolation --wheel-dir /wheel /source

FROM ${BASE_IMAGE}
COPY requirements/runtime.txt /tmp/
# Python cannot cache bytecode on a read-only root. pip compiles what it installs, but the official images
# ship the standard library uncompiled.
RUN pip install --no-cache-dir --no-deps --requirement /tmp/runtime.txt \
 && python -m compileall -q -x '/(test|site-packages)/' "$(python -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')" \
 && printf '#!/bin/sh\nexec raycontroller run "$@"\n' >/manager \
 && chmod 755 /manager
COPY --from=wheel /wheel /tmp/wheel
# Without an index, this fails if requirements/runtime.txt has fallen behind pyproject.toml.
RUN pip install --no-cache-dir --no-index /tmp/wheel/*.whl

USER 65532:65532
# KubeRay's manifests and Helm chart start /manager.
ENTRYPOINT ["/manager"]
