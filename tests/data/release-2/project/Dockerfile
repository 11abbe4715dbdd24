FROM scratch
COPY check.c /
