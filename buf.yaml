version: v2
modules:
  - path: proto
lint:
  use:
    - STANDARD
  ignore_only: # every answer of points has the one shape, so that one reader takes them all
    RPC_REQUEST_RESPONSE_UNIQUE: [proto/octrail/v1/object_service.proto, proto/octrail/v1/point_service.proto]
    RPC_REQUEST_STANDARD_NAME: [proto/octrail/v1/object_service.proto]
    RPC_RESPONSE_STANDARD_NAME: [proto/octrail/v1/object_service.proto]
breaking:
  use:
    - FILE
