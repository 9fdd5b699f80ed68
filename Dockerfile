# The server listens beyond loopback only once an API key exists, so make one first:
#
#   docker build -t surefoot .
#   docker run --rm -v surefoot:/data surefoot keys create admin --role admin
#   docker run -d -p 8000:8000 -v surefoot:/data surefoot

FROM python:3.11-slim AS build
COPY . /source
RUN python -m venv /opt/surefoot && /opt/surefoot/bin/pip install --no-cache-dir "/source[postgres]"

FROM python:3.11-slim
COPY --from=build /opt/surefoot /opt/surefoot
RUN useradd --uid 10001 --create-home surefoot && install -d -o surefoot -g surefoot /data
USER 10001
ENV PATH=/opt/surefoot/bin:$PATH SUREFOOT_DATA_DIR=/data
WORKDIR /home/surefoot

# The kernels are cached in the home folder, for the processor at hand. On another kind, the first start compiles again.
RUN surefoot compile

VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=30s --timeout=5s --start-period=120s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/healthz', timeout=4)"]
ENTRYPOINT ["surefoot"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8000"]
