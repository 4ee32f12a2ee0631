"""An agent that reports through the official OpenTelemetry SDK, set up by `OTEL_*` variables."""

import json
import logging

from opentelemetry.exporter.otlp.proto.http.log_exporter import OTLPLogExporter
from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

logging.basicConfig()  # The exporters only log their failures.
tracers, loggers = TracerProvider(), LoggerProvider()
tracers.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(), max_export_batch_size=2))
loggers.add_log_record_processor(BatchLogRecordProcessor(OTLPLogExporter()))
meters = MeterProvider([PeriodicExportingMetricReader(OTLPMetricExporter())])
span = tracers.get_tracer("planner").start_as_current_span
log = loggers.get_logger("planner").emit
questions = meters.get_meter("planner").create_counter("questions")


def operation(name, subject, **attributes):
    named = {f"gen_ai.{key.replace('__', '.')}": value for key, value in attributes.items()}
    return span(f"{name} {subject}", attributes=named | {"gen_ai.operation.name": name})


def chat(answer):
    usage = {"input_tokens": 1000, "cache_read__input_tokens": 600, "output_tokens": 50}
    counts = {f"usage__{name}": count for name, count in usage.items()}
    with operation("chat", "gpt-4o", request__model="gpt-4o", **counts), span("POST") as request:
        request.set_attribute("http.response.status_code", 200)
    with operation("chat", "gpt-4o", request__model="gpt-4o", **counts):
        log(event_name="gen_ai.choice", body={"index": 0, "message": {"content": answer}})


for question in ("Plan a trip.", "And back?"):
    asked = json.dumps([{"role": "user", "parts": [{"type": "text", "content": question}]}])
    with (
        span("POST /ask"),
        operation("invoke_agent", "planner", conversation__id="trip", input__messages=asked),
    ):
        questions.add(1)
        chat("Take the ferry.")
        with (
            operation("execute_tool", "book", tool__name="book"),
            operation("invoke_agent", "booker", agent__name="booker", usage__input_tokens=2000),
        ):
            chat("It is booked.")
with span("GET /health"):
    log(body="All is well.", severity_text="INFO")
