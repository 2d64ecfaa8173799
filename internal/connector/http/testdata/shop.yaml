openapi: 3.0.3
servers: [{url: "https://ignored.example"}]
paths:
  x-note: ignored
  /orders:
    get:
      operationId: orders/list
      summary: List orders
      parameters:
        - {name: ids, in: query, explode: false, schema: {type: array}}
        - {name: tags, in: query, style: pipeDelimited, schema: {type: array}}
        - {name: state, in: query, schema: {type: array, items: {enum: [no, 2026-01-01, 0x10]}}}
        - {name: range, in: query, style: deepObject, schema: {type: object}}
        - {name: paging, in: query, schema: {properties: {page: {}, ids: {}}}}
        - {name: filter, in: query, content: {application/json: {schema: {type: object}}}}
        - {name: Authorization, in: header, required: true}
        - {name: session, in: cookie}
    post:
      operationId: create
      requestBody: {$ref: "#/components/requestBodies/Order"}
  /orders/{id}:
    parameters: [{name: id, in: path, schema: {type: string}}]
    get:
      parameters: [{name: id, in: path, description: Its number, schema: {type: integer, maximum: 9007199254740993}}]
    put:
      operationId: clash
      requestBody: {required: true, content: {application/json: {schema: {properties: {id: {type: integer}}}}}}
    patch:
      operationId: patch
      requestBody: {content: {application/json-patch+json: {schema: {type: array}}}}
    post:
      operationId: update
      requestBody: {$ref: "#/components/requestBodies/Order"}
    delete:
      operationId: remove
      requestBody: {content: {"*/*": {schema: {type: object}}}}
  /charges:
    post:
      operationId: charge
      requestBody:
        content:
          application/x-www-form-urlencoded:
            schema: {properties: {amount: {type: integer}, meta: {}, address: {}}, additionalProperties: {type: string}}
            encoding: {meta: {style: deepObject}}
    put:
      operationId: either
      requestBody: {content: {application/json: {schema: {oneOf: [{required: [a]}, {required: [b]}]}}}}
    patch:
      operationId: note
      requestBody: {content: {text/plain: {}}}
  /faulty:
    get: {operationId: twin}
    head: {operationId: twin}
    options: {operationId: circular, parameters: [{$ref: "#/paths/~1faulty/options/parameters/0"}]}
    post: {operationId: upload, requestBody: {content: {multipart/form-data: {}}}}
    put: {operationId: remote, requestBody: {content: {application/json: {schema: {$ref: "REMOTE/order.json"}}}}}
    patch: {operationId: dangling, requestBody: {$ref: "#/components/requestBodies/Absent"}}
    delete: {operationId: invalid, parameters: [{name: a, in: query, schema: {type: file}}]}
  /faulty/../up:
    get: {operationId: climbs}
components:
  requestBodies:
    Order:
      content: {application/xml: {}, application/json: {schema: {$ref: "#/components/schemas/Order"}}}
  schemas:
    Id: {type: string, readOnly: true}
    Line:
      required: [id]
      properties:
        id: {$ref: "#/components/schemas/Id"}
        count: &count {type: integer, minimum: 1, exclusiveMinimum: false}
        parts: {type: array, items: {$ref: "#/components/schemas/Line"}}
    Order:
      allOf:
        - properties: {id: {$ref: "#/components/schemas/Id"}}
        - type: object
          required: [id, amount]
          properties:
            amount: {type: number, minimum: 0.10, exclusiveMinimum: true, example: 5}
            boxes: {<<: *count, nullable: true}
            line: {nullable: true, allOf: [{$ref: "#/components/schemas/Line"}]}
