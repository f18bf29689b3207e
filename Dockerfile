FROM python:3.11-slim

# Debian packages that a study needs, such as r-base-core.
ARG PACKAGES=""
RUN [ -z "$PACKAGES" ] || (apt-get update && apt-get install -y --no-install-recommends $PACKAGES)

COPY . /src
RUN pip install --no-cache-dir "/src[postgres]"

# A new named volume takes its owner from the folder that it is mounted on.
RUN useradd --uid 1000 --create-home itcq && install -d -o itcq -g itcq /data /cache /study
USER 1000
ENV ITCQ_DB=/data/itcq.db ITCQ_CACHE=/cache
# So that the packages downloaded for CmdStan are in that volume too.
ENV XDG_CACHE_HOME=/cache
WORKDIR /study
ENTRYPOINT ["itcq"]
CMD ["--help"]
