"""A Flask application whose handler keeps a record of each request."""
import uuid

from flask import Flask, Response, jsonify, request

app = Flask(__name__)
audit: list[object] = []


@app.route("/")
def list_items() -> Response:
    audit.append({"id": str(uuid.uuid4()), "agent": f"{request.host} {request.path} " * 20})  # Planted.
    return jsonify([{"id": number, "name": f"item {number}"} for number in range(100)])
