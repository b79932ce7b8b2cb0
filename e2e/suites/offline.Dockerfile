# One image for all that the suites would pull or install: Ray, Redis, curl, iptables and Locust.
ARG BASE_IMAGE
FROM ${BASE_IMAGE}

USER root
RUN apt-get update \
 && apt-get install --yes --no-install-recommends iptables \
 && pip install --no-cache-dir locust==2.32.10 tqdm
RUN install --directory --owner=1000 /data
COPY tls.crt /etc/file-server.crt

USER 1000:100
ENV REQUESTS_CA_BUNDLE=/etc/file-server.crt PIP_DISABLE_PIP_VERSION_CHECK=1
CMD ["redis-server", "--protected-mode", "no"]
