def problem(response, status, field=None):
    """Asserts that the response is a problem of this status about this field, and gives its detail."""
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    body = response.json()
    assert (body["status"], body.get("field")) == (status, field), body
    assert body["title"] and body["request_id"] == response.headers["x-request-id"]
    return body["detail"]
