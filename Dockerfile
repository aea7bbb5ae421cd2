FROM python:3.11-slim AS build
COPY . /src
RUN python -m venv /opt/crdtrack \
 && /opt/crdtrack/bin/pip install --no-cache-dir --constraint /src/constraints.txt /src

FROM python:3.11-slim
COPY --from=build /opt/crdtrack /opt/crdtrack
# Writable by group 0, since OpenShift picks the user.
RUN install --directory --owner 1001 --group 0 --mode 0770 /data
ENV PATH=/opt/crdtrack/bin:$PATH \
    CRDTRACK_CONFIG=/etc/crdtrack/crdtrack.yaml
USER 1001:0
WORKDIR /data
VOLUME /data
EXPOSE 8080
ENTRYPOINT ["crdtrack"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8080"]
