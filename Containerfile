# "make image" builds the binary and then this.
ARG BASE=debian:12-slim
FROM ${BASE}

RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates python3 python3-venv tzdata \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 65532 --user-group --home-dir /var/lib/lancekeeper --shell /usr/sbin/nologin lancekeeper \
 && install -d -o lancekeeper -g lancekeeper /var/lib/lancekeeper

COPY bin/lancekeeper /usr/bin/
COPY packaging/policy.yaml /etc/lancekeeper/
ENV LANCEKEEPER_CACHE_DIR=/opt/lancekeeper STATE_DIRECTORY=/var/lib/lancekeeper

# Nothing can be installed later, so this names the other Lance releases that your applications use.
ARG LANCE_RELEASES=""
RUN lancekeeper engine install \
 && for release in ${LANCE_RELEASES}; do lancekeeper engine install --add --lance-version "$release" || exit; done

USER 65532:65532
EXPOSE 9475
ENTRYPOINT ["lancekeeper"]
CMD ["run", "--config", "/etc/lancekeeper/policy.yaml"]
