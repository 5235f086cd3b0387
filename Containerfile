# One image for berth-ccm, berthctl and berth-node. See docs/packaging.md.
ARG BUILDER=node:24-bookworm-slim

FROM ${BUILDER} AS build
RUN apt-get update && apt-get install -y --no-install-recommends iproute2 nftables
WORKDIR /src
COPY package.json package-lock.json .npmrc ./
RUN npm ci
COPY . .
RUN hack/package.sh image /image

FROM scratch
LABEL org.opencontainers.image.title=berth-ccm org.opencontainers.image.licenses=Apache-2.0
COPY --from=build /image /
ENV PATH=/usr/bin
# Authorities that a Pod mounts at /etc/ssl/certs count beside Node.js's own, as they do for OCCM.
ENV NODE_USE_SYSTEM_CA=1
ENV SSL_CERT_DIR=/etc/ssl/certs
USER 65532:65532
# No ENTRYPOINT: OCCM's manifests give the program as the first of a container's args.
CMD ["berth-ccm"]
