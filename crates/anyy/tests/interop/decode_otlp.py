"""Decodes export requests with the official OTLP definitions, and prints their spans."""

import json
import sys
from pathlib import Path

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


def attributes(holder):
    return {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in holder.attributes}


spans = []
for path in sys.argv[1:]:
    body = Path(path).read_bytes()
    request = ExportTraceServiceRequest.FromString(body)
    request.DiscardUnknownFields()
    assert request.ByteSize() == len(body), "a field is not one of OTLP's"
    for resource in request.resource_spans:
        for span in (span for scope in resource.scope_spans for span in scope.spans):
            assert (len(span.trace_id), len(span.span_id)) == (16, 8)
            assert 0 < span.start_time_unix_nano <= span.end_time_unix_nano
            ids = {"trace": span.trace_id.hex(), "id": span.span_id.hex(), "parent": span.parent_span_id.hex()}
            status = span.status.StatusCode.Name(span.status.code)
            named = {"name": span.name, "kind": span.SpanKind.Name(span.kind), "status": status}
            times = {"start": span.start_time_unix_nano, "end": span.end_time_unix_nano}
            spans.append(ids | named | times | attributes(resource.resource) | attributes(span))
print(json.dumps(spans))
