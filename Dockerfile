# .ci/wheel replays the first stage and the start commands of this file, so keep them plain.
FROM python:3.11-slim AS build
WORKDIR /opt/penchant
COPY pyproject.toml constraints.txt README.md LICENSE source/
COPY app source/app
COPY models source/models
COPY migrations source/migrations
RUN python -m venv installer \
    && installer/bin/pip install --quiet --disable-pip-version-check uv==0.14.0 \
    && python -m venv --without-pip venv \
    && installer/bin/uv pip install --quiet --python venv --link-mode copy --compile-bytecode \
        --constraints source/constraints.txt ./source

FROM python:3.11-slim
# The wheel of `implicit` links to OpenMP without carrying it.
RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --home-dir /data --no-log-init penchant \
    && install -d -o penchant -g penchant /data
COPY --from=build /opt/penchant/venv /opt/penchant/venv
# The installed code is read-only to its user, so Numba keeps what it compiles in the volume.
ENV PATH=/opt/penchant/venv/bin:$PATH PENCHANT_HOME=/data NUMBA_CACHE_DIR=/data/numba USER=penchant
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/readyz'); assert c.getresponse().status == 200"]
ENTRYPOINT ["penchant"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8000"]
