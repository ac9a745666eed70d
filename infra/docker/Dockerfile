# The service. From the repository's root:
#   docker build -f infra/docker/Dockerfile -t REGISTRY/kubemend:0.1.0 .
# Both images need the same Node.js and C library. The first also needs a C++ compiler and Python,
# unless better-sqlite3's prebuilt binary can be downloaded.
ARG BUILD_IMAGE=docker.io/library/node:20-bookworm
ARG BASE_IMAGE=docker.io/library/node:20-bookworm-slim

FROM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY package.json package-lock.json ./
# A node_modules that is mounted here is used as it is, so the build can run with no registry.
RUN test -d node_modules || (npm ci --ignore-scripts && npm rebuild better-sqlite3 esbuild)
COPY . .
RUN node scripts/build.mjs && node scripts/stage.mjs /opt/kubemend && mkdir /state

FROM ${BASE_IMAGE}
COPY --from=build /opt/kubemend /opt/kubemend
ENV PATH=/opt/kubemend/bin:$PATH HOME=/tmp NODE_ENV=production XDG_STATE_HOME=/var/lib
COPY --from=build --chown=65532:65532 /state /var/lib/kubemend
USER 65532:65532
EXPOSE 9750
ENTRYPOINT ["node", "/opt/kubemend/dist/kubemend.js"]
CMD ["serve"]
