openapi: 3.1.0
info: {title: One CalDAV calendar, version: "1"}
paths:
  /:
    get: {operationId: list, summary: Give every event as iCalendar text}
  /{name}:
    parameters:
      - {name: name, in: path, required: true, schema: {type: string}}
    put:
      operationId: put
      summary: Write one event
      requestBody: {required: true, content: {text/calendar: {schema: {type: string}}}}
    delete: {operationId: remove, summary: Remove one event}
