openapi: 3.1.0
info: {title: The stand-in shop, version: "1"}
security: [{key: []}]
paths:
  /orders:
    get:
      operationId: list_orders
      summary: List a customer's orders, each with its total and what has been refunded, in EUR
      parameters:
        - {name: customer, in: query, required: true, description: An email address, schema: {type: string}}
      responses:
        "200": {description: The orders}
  /orders/{order}/refunds:
    post:
      operationId: refund
      summary: Refund part or all of an order
      parameters:
        - {name: order, in: path, required: true, description: The order's id, schema: {type: string}}
        - $ref: "#/components/parameters/once"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [amount]
              properties:
                amount: {type: number, description: "In EUR, to the cent"}
      responses:
        "200": {description: The order as it now is}
        "409": {description: The amount is more than is left}
  /replies:
    post:
      operationId: send_reply
      summary: Send an email in the shop's name
      parameters:
        - $ref: "#/components/parameters/once"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [to, text]
              properties:
                to: {type: string}
                text: {type: string}
      responses:
        "200": {description: It was sent}
components:
  securitySchemes:
    key: {type: http, scheme: bearer}
  parameters:
    once:
      name: Idempotency-Key
      in: header
      description: A request that repeats a key gets the first one's answer, and does nothing.
      schema: {type: string}
