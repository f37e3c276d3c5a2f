version: v2
plugins:
  - local: protoc-gen-es
    out: build
    opt: target=js
