# From the repository's top: docker build --file deploy/Dockerfile --tag provevi-hub .
FROM python:3.12-slim AS build
COPY . /source
RUN pip wheel --no-cache-dir --no-deps --wheel-dir /wheels /source \
    && python -m venv /opt/provevi \
    && /opt/provevi/bin/pip install --no-cache-dir "$(echo /wheels/*.whl)[hub]"

FROM python:3.12-slim
COPY --from=build /opt/provevi /opt/provevi
RUN useradd --uid 10001 --create-home hub
USER 10001
ENV PATH=/opt/provevi/bin:$PATH PYTHONUNBUFFERED=1
EXPOSE 4380
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
    CMD ["python", "-c", "import httpx; httpx.get('http://127.0.0.1:4380/healthz', trust_env=False).raise_for_status()"]
ENTRYPOINT ["provevi", "hub"]
CMD ["--help"]
