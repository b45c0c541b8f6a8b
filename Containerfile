# dist/compose.yaml builds and runs this image.
ARG BASE=debian:12-slim

FROM $BASE AS build
COPY . /source
WORKDIR /source
RUN ./bootstrap deps && ./autogen.sh && ./configure && \
    DEB_BUILD_OPTIONS="nocheck noautodbgsym" make deb

FROM $BASE
RUN --mount=from=build,source=/source,target=/source \
    apt-get update && \
    apt-get install -y --no-install-recommends ca-certificates netbase systemd-standalone-sysusers \
        /source/scanward_*.deb && \
    rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb && \
    install -d -m 700 -o scanward-relay -g scanward-relay /var/lib/scanward-relay
ENTRYPOINT ["/usr/sbin/scanward"]
CMD ["run", "--json"]
