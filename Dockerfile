FROM python:3.15-slim-trixie AS build
RUN python -m venv /opt/venv
COPY requirements.txt /src/
RUN /opt/venv/bin/pip install --no-cache-dir -r /src/requirements.txt
COPY . /src
RUN /opt/venv/bin/pip install --no-cache-dir --no-deps /src

FROM python:3.15-slim-trixie
# For `backup` and `restore`. Its major version, 17, is that of the Compose file's server.
RUN apt-get update && apt-get install -y --no-install-recommends postgresql-client && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 10001 --home-dir /data --create-home orchestrator
COPY --from=build /opt/venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH CLOUD_ORCHESTRATOR_HOME=/data NUMBA_CACHE_DIR=/data/compiled LOG_FORMAT=json
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 18765
ENTRYPOINT ["cloud-orchestrator"]
CMD ["serve", "--host", "0.0.0.0"]
