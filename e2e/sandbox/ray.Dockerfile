# Stands in for Ray's own image, with the same user and home. It also serves as a Redis image.
ARG BASE_IMAGE
FROM ${BASE_IMAGE}

RUN apt-get update \
 && apt-get install --yes --no-install-recommends curl openssl procps redis-server wget \
 && rm -rf /var/lib/apt/lists /var/cache/apt \
 && useradd --create-home --uid 1000 --gid users --shell /bin/bash ray

ARG RAY_VERSION
RUN pip install --no-cache-dir "ray[default,serve]==${RAY_VERSION}" redis
# Serve in Ray 2.55 and before uses what protobuf 7 has removed.
RUN pip install --no-cache-dir "protobuf<7"
# Making the base image rounds the times of its files, so each of Ray's processes would compile many anew.
RUN python -m compileall -q -x '/(test|site-packages)/' /usr/local/lib

USER 1000:100
WORKDIR /home/ray
ENV HOME=/home/ray RAY_USAGE_STATS_ENABLED=0
