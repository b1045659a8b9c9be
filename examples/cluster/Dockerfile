# Not run. Build it from the top of the repository:
#   docker build -f examples/cluster/Dockerfile -t headrace-cluster .
FROM rust:1.100-bookworm AS rust

FROM python:3.14-bookworm AS build
COPY --from=rust /usr/local/cargo /usr/local/cargo
COPY --from=rust /usr/local/rustup /usr/local/rustup
ENV PATH=/usr/local/cargo/bin:$PATH CARGO_HOME=/usr/local/cargo RUSTUP_HOME=/usr/local/rustup
COPY . /source
RUN python3 -m venv /venv && /venv/bin/pip install '/source[ray,postgres]'

FROM python:3.14-slim-bookworm
RUN useradd --create-home --uid 1000 headrace
COPY --from=build /venv /venv
COPY examples/cluster/app.py /app/app.py
USER 1000
# Without that file Ray asks the clouds' metadata addresses where it is, and without the empty URL it reports
# that reports are off.
RUN echo '{}' > /home/headrace/ray_bootstrap_config.yaml
ENV PATH=/venv/bin:$PATH HOME=/home/headrace RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=""
CMD ["python", "/app/app.py"]
