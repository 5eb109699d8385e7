"""Grafana's JSON for panels, variables and dashboards. Every query is narrowed to the chosen deployment."""

import re

DATASOURCE = {"type": "prometheus", "uid": "fraud-prometheus"}


def in_job(query):
    return re.sub(r"(fraud_\w+)(?:\{(.*?)\})?", lambda m: f'{m[1]}{{job="$job"{f", {m[2]}" if m[2] else ""}}}', query)


def panel(title, unit, description, queries, width=8, **extra):
    """`queries` maps legends to PromQL. Legends `low` and `high` become a band."""
    band = {"low": {}, "high": {"custom.fillBelowTo": "low", "custom.fillOpacity": 20}} if "low" in queries else {}
    edge = {"custom.lineWidth": 0, "color": {"mode": "fixed", "fixedColor": "green"}}
    overrides = [
        {
            "matcher": {"id": "byName", "options": name},
            "properties": [{"id": key, "value": value} for key, value in (edge | own).items()],
        }
        for name, own in band.items()
    ]
    defaults = {"unit": unit, "min": 0, "noValue": "Nothing to show yet", "custom": {"showPoints": "never"}}
    return {
        "type": "timeseries",
        "title": title,
        "description": description,
        "datasource": DATASOURCE,
        "gridPos": {"w": width, "h": 8},
        "fieldConfig": {"defaults": defaults, "overrides": overrides},
        "options": {"tooltip": {"mode": "multi"}},
        "targets": [
            {"refId": chr(ord("A") + at), "datasource": DATASOURCE, "expr": in_job(query), "legendFormat": legend}
            for at, (legend, query) in enumerate(queries.items())
        ],
        **extra,
    }


def variable(name, series, **extra):
    query = f"label_values({series}, {name})"
    return {"name": name, "type": "query", "datasource": DATASOURCE, "query": query, "refresh": 2, **extra}


def dashboard(name, panels, *variables):
    """Panels fill rows of 24 from the left."""
    filled = 0
    for number, each in enumerate(panels, 1):
        each["id"] = number
        each["gridPos"] |= {"x": filled % 24, "y": filled // 24 * 8}
        filled += each["gridPos"]["w"]
    return {
        "uid": f"fraud-{name}",
        "title": f"Fraud: {name}",
        "tags": ["fraud-worker"],
        "schemaVersion": 39,
        "graphTooltip": 1,
        "refresh": "30s",
        "time": {"from": "now-6h", "to": "now"},
        "links": [{"type": "dashboards", "tags": ["fraud-worker"], "includeVars": True, "keepTime": True}],
        "templating": {"list": [variable("job", "fraud_ready", label="Deployment"), *variables]},
        "panels": panels,
    }
