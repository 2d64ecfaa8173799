# The source of both JSON Schemas, in draft 7, which editors know best. `make schemas` writes them out.
# `ref: NAME` is the definition of that name, and `several: SCHEMA` is one such value or a list of them.
# A map with `properties` has no other keys, and is an object unless it gives a `type`.
# The tests of internal/load hold the keys and the choices here equal to the loader's.

# Values

text: {type: string, minLength: 1}
texts: {several: {ref: text}}
setting: {type: [string, number, boolean]}
settings: {type: object, additionalProperties: {ref: setting}}
count: {type: [integer, string], minimum: 0, pattern: '\$\{\{|^\d+$'}
amount: {type: [number, string], minimum: 0}
duration: {type: [string, integer], maximum: 0, pattern: '\$\{\{|^[0-9. ]*\d[0-9. wdhmsunµ]*$', examples: [45s, 10m, 2h, 7d]}
end: {type: string, examples: [24h, 7d, "2031-01-31", "2031-01-31T17:00:00Z"]}
size: {type: string, examples: [512MiB, 4GiB]}
expression: {type: [string, number, boolean]}
values: {type: [object, string]}
secret: {type: string, pattern: "^credential://"}
command: {several: {ref: setting}}
effect: {enum: [read, reversible, irreversible]}
origins: {several: {enum: [person, policy, trusted, model, external, unsigned, credential, inferred]}}
refusal: {enum: [inappropriate_input, insufficient_authority, insufficient_evidence, not_my_act]}
fields:
  type: object
  additionalProperties: {type: object, description: "A JSON Schema. The field is required unless it has `default` or `optional: true`."}

# Grants

permits: {type: array, items: {ref: permit}}
permit:
  required: [op]
  properties:
    op: {ref: text, description: "An operation such as files.read, or a glob such as erp.*"}
    name: {ref: text, description: For messages and commands. The default is the op.}
    why: {ref: text, description: Why the task needs this.}
    effect: {ref: effect, description: Keeps only the operations with this effect.}
    args: {ref: args, description: 'A constraint for each argument. Others are refused, unless "*" admits them. Without args, any fit.'}
    when: {ref: expression, description: A further condition on the call.}
    ask: {type: boolean, description: Every call that fits needs approval.}
    times: {ref: count, description: The most uses.}
    sum:
      description: Caps a running total.
      required: [of, max]
      properties:
        of: {ref: expression, description: What is added up. It may be an argument's bare name.}
        by: {ref: expression, description: Keeps a total for each value of this.}
        max: {ref: expression, description: The greatest total.}
    via: {ref: texts, description: Only these Acts may use the permit.}
    owner: {ref: text, description: "A person who may read its receipt, beside the issuer."}
    answer_within: {ref: duration, description: When a request under this permit lapses.}
    expires: {ref: end, description: When it expires. Not in a role or an Act.}
    expires_why: {ref: text, description: The reason for that duration.}
    idle: {ref: duration, description: Suspends it after this long unused. Not in a role or an Act.}
    starts_on: {ref: event, description: It is pending until this step succeeds or this signal comes.}
    ends_on: {ref: event, description: It is completed once this step succeeds or this signal comes.}
event:
  type: [string, object]
  required: [signal]
  properties:
    signal: {ref: text, description: A signal's name.}
args: {type: object, additionalProperties: {ref: constraint}}
constraint:
  description: A value to equal, or constraints that must all hold. {} admits anything.
  type: [object, string, number, boolean]
  properties:
    eq: {description: Equal to this.}
    in: {type: [array, string], description: Equal to one of these.}
    min: {type: [number, string], description: "The least number, date or time."}
    max: {type: [number, string], description: "The greatest number, date or time."}
    max_length: {ref: count, description: A string of at most this many characters.}
    match: {ref: text, description: A string that this RE2 pattern matches whole.}
    glob: {ref: text, description: "A string that this glob matches whole, with no .. segment."}
    under: {ref: texts, description: A path in one of these folders.}
    url: {ref: texts, description: "A URL with this scheme, host and port, at or below this path."}
    email: {ref: texts, description: "One address: a listed one, or one at a listed @domain."}
    links: {ref: texts, description: "Text whose links all fit these URL patterns. [] allows none."}
    each: {ref: constraint, description: A list whose items all fit this.}
    fields: {ref: args, description: "An object whose fields fit, by the rules for args."}
    any_of: {type: array, items: {ref: constraint}, description: A fit for one of these.}
    not: {ref: constraint, description: A clear miss of this.}
    origin: {ref: origins, description: Of these origins only.}
    optional: {type: boolean, description: The argument may be left out.}
    from:
      description: Equal to a whole field in the result of an earlier call.
      required: [op, field]
      properties:
        op: {ref: text, description: The earlier operation.}
        field: {ref: text, description: "A place in its result, such as suppliers[].iban"}
        args: {ref: args, description: Constraints on the earlier call.}
        where: {ref: expression, description: "A condition on row, the list item that holds the field."}
        within: {ref: duration, description: The greatest age of the result.}
        after_writes: {type: boolean, description: Also counts values first read after the tree wrote to that connector.}
        link: {type: boolean, description: "The field is text, and the value must equal a whole web link in it."}
budget:
  type: object
  additionalProperties:
    description: "An amount, unlimited, or {max, per}."
    type: [number, string, object]
    minimum: 0
    required: [max]
    properties:
      max: {ref: amount, description: The most that may be charged.}
      per: {ref: duration, description: The period over which that counts.}
policy:
  type: array
  items:
    oneOf: [{required: [deny]}, {required: [ask]}]
    properties:
      deny: {ref: expression, description: Denies a call when this holds.}
      ask: {ref: expression, description: Holds a call for a person when this holds.}
      name: {ref: text, description: For messages.}
      why: {ref: text, description: Why the rule exists.}
      approvers: {ref: texts, description: The roles or people who may approve.}
      not_issuer: {type: boolean, description: The run's issuer may not approve.}

# The task file

task:
  title: A Behest task
  required: [purpose]
  properties:
    purpose: {ref: text, description: "What the run is for. It is shown with each request, and to the agent."}
    input: {ref: fields, description: A JSON Schema for each input.}
    permits: {ref: permits, description: The calls that the run may make.}
    budget: {ref: budget, description: "Limits by meter: calls, irreversible, tokens, requests, or a unit that an operation charges."}
    otherwise: {enum: [ask, deny], description: What becomes of a call outside the grant. The default is ask.}
    expires: {ref: end, description: When every permit expires. The default is 24h.}
    expires_why: {ref: text, description: The reason for that duration.}
    idle: {ref: duration, description: Suspends every permit after this long with no allowed call.}
    abandon: {ref: duration, description: Revokes the run once all permits have been expired or suspended this long.}
    retain: {ref: duration, description: Erases the run's data this long after it ends.}
    answer_within: {ref: duration, description: When a request lapses.}
    hold: {ref: duration, description: How long an agent's held call blocks.}
    policy: {ref: policy, description: "More rules, for this task."}
    acts: {type: object, additionalProperties: {ref: act}, description: "Acts, by name."}
    use: {ref: texts, description: "Files of Acts, as paths or globs."}
    offer: {ref: texts, description: The Acts that an agent may call.}
    steps: {ref: steps, description: "The workflow. Without it, an agent drives the run."}
    output: {description: The workflow's result.}
    resume: {ref: command, description: The command that carries on for an agent that has left.}
    sandbox:
      description: The folders, variables and limits of the task's agents and programs.
      properties:
        read: &read {ref: texts, description: Folders or files that may be read.}
        write: {ref: texts, description: "Folders or files that may be written, as copies whose changes pass the gate."}
        apply: {enum: [auto, ask], description: "With ask, every change waits for a person."}
        hide: {ref: texts, description: Patterns for what is left out of the copies.}
        private: {ref: texts, description: Patterns for what is there to use and never comes back.}
        only: {ref: texts, description: Patterns for where changes apply unasked. The default is everywhere.}
        direct: {ref: texts, description: "Real folders or files that may be written, unrecorded."}
        ports: {several: {ref: count}, description: "The agent's servers, for the person's browser."}
        home: {enum: [fresh, project], description: "With project, HOME is kept between runs of this task in this folder."}
        env: {ref: settings, description: More variables.}
        memory: &memory {ref: size, description: "For all processes together, with their shared memory and scratch folders."}
        disk: &disk {ref: size, description: For the scratch folders and all that is added to the write folders.}
        cpu: &cpu {ref: duration, description: The CPU time of all processes together.}
        processes: &processes {ref: count, description: The most processes and threads.}
act:
  properties:
    does: {ref: text, description: "One line, for people and models."}
    input: {ref: fields, description: A JSON Schema for each input.}
    output: {ref: fields, description: A JSON Schema for each field of the output.}
    admit:
      description: What an input must pass before the Act runs.
      properties:
        origin: {type: object, additionalProperties: {ref: origins}, description: "For each input, the only origins that it may have."}
        rules:
          description: Conditions on the input.
          type: array
          items:
            required: [unless, refuse]
            properties:
              unless: {ref: expression, description: The Act refuses unless this holds.}
              refuse: {ref: refusal, description: The refusal that it gives.}
              why: {ref: text, description: For messages.}
        judge:
          description: A model's check of the input. It can only refuse.
          required: [model, question]
          properties:
            model: {ref: text, description: A model connector.}
            question: {ref: text, description: What the model must say yes to.}
            refuse: {ref: refusal, description: The refusal that a no gives.}
            max_tokens: &max_tokens {ref: count, description: The longest reply.}
            context: &context {ref: count, description: The most tokens sent in one call.}
    ensure: &ensure {several: {ref: expression}, description: Conditions on the output.}
    lifetime: &lifetime {ref: duration, description: Bounds its running time. Waiting for a person does not count.}
    permits: &capability {ref: permits, description: The capability of one invocation. It only narrows the task's grant.}
    budget: &allowance {ref: budget, description: Limits on one invocation.}
    tools: &tools {several: {enum: [behest_grant, behest_ask, behest_query]}, description: Behest's own tools that a model or a program gets.}
    call: {ref: call}
    compute: &compute {description: "A value, with its expressions filled in."}
    pick: {ref: pick}
    model: {ref: model}
    program: {ref: program}
    person: {ref: person}
call:
  description: Makes one call.
  required: [op]
  properties:
    op: {ref: text, description: An operation such as files.read.}
    args: {ref: values, description: Its arguments.}
pick:
  description: Gives the one row that fits, or refuses.
  required: [in, where]
  properties:
    in: {type: [array, string], description: The rows.}
    where: {ref: expression, description: A condition on row.}
model:
  description: Asks a model, which may use the permits as tools.
  required: [connector, prompt]
  properties:
    connector: {ref: text, description: A model connector.}
    prompt: {ref: text, description: The instruction. Nothing is filled into it.}
    max_tokens: *max_tokens
    context: *context
    turns: {ref: count, description: The most calls to the model.}
    repairs: {ref: count, description: How often it may be asked to mend output that misses the schema.}
program:
  description: Runs a program in a sandbox.
  properties:
    command: {ref: command, description: A list of words. The path of any file or script is added last.}
    file: {ref: text, description: "The program's file, which is copied when the task is issued."}
    script: {ref: text, description: The program's text.}
    sha256: {type: [string, number], description: Pins a file or a fixed script.}
person:
  description: Asks a person a question, with output as its form.
  type: [string, object]
  required: [question]
  properties:
    question: {ref: text, description: What the person is asked.}
steps: {type: object, minProperties: 1, additionalProperties: {ref: step}}
step:
  dependencies: {parallel: [each], max_failures: [each]}
  properties:
    act: &act {ref: text, description: The Act to invoke.}
    with: &with {ref: values, description: Its inputs.}
    call: {ref: call}
    compute: *compute
    pick: {ref: pick}
    model: {ref: model}
    program: {ref: program}
    person: {ref: person}
    steps: {ref: steps, description: A group of steps.}
    sleep: {ref: end, description: "Waits for a duration, or until a date or a time."}
    signal: {ref: text, description: Waits for the signal of this name.}
    task: {ref: text, description: Starts this task file as a child run.}
    plan:
      description: Runs steps that an Act proposed, as a child run.
      required: [steps, acts]
      properties:
        steps: {description: The proposed steps.}
        acts: {ref: texts, description: The only Acts that they may invoke.}
        max_steps: {ref: count, description: The most steps.}
    output: {description: "A group's result; or the fields that a model, a program or a person gives."}
    ensure: *ensure
    permits: *capability
    budget: *allowance
    tools: *tools
    lifetime: *lifetime
    needs: {ref: texts, description: Steps to wait for.}
    if: {ref: expression, description: Skips the step when false.}
    each: {type: [array, string], description: Runs the step for each item of this list.}
    parallel: {ref: count, description: Items under way at once.}
    max_failures: {ref: count, description: Failed items to tolerate.}
    repeat:
      description: Runs the step again and again.
      required: [max]
      properties:
        max: {ref: count, description: The most rounds.}
        until: {ref: expression, description: Stops once this holds. The step fails if it never does.}
        every: {ref: duration, description: The wait between rounds.}
    attempts:
      description: "How often to try: a number, or {max, backoff}."
      type: [integer, string, object]
      required: [max]
      properties:
        max: {ref: count, description: The most attempts.}
        backoff: {ref: duration, description: "The first wait, which then doubles."}
    timeout: {ref: duration, description: "Fails the step after this long, waits included."}
    on_error:
      description: One handler for every fault, or one for each.
      if: {type: object, not: {required: [act]}}
      then:
        properties:
          refusal: {ref: handler, description: Admission or pick declined.}
          denial: {ref: handler, description: "The call was denied, or a person said no."}
          lapse: {ref: handler, description: Nobody answered in time.}
          failure: {ref: handler, description: "An error, a broken contract or a timeout."}
          timeout: {ref: handler}
          inappropriate_input: {ref: handler}
          insufficient_authority: {ref: handler}
          insufficient_evidence: {ref: handler}
          not_my_act: {ref: handler}
      else: {ref: handler}
    compensate:
      description: "What undoes this step: an Act's name, {act, with}, or {call}."
      type: [string, object]
      properties: {act: *act, with: *with, call: {ref: call}}
    commit: {type: boolean, description: Its success discards the compensations before it.}
handler:
  description: skip, fail, ask, or an Act to invoke in the step's place.
  type: [string, object]
  examples: [skip, fail, ask]
  required: [act]
  properties: {act: *act, with: *with}

# The operator's file

behest:
  title: Behest's operator's file, behest.yaml
  properties:
    database: {type: string, pattern: "^(sqlite$|postgres(ql)?://)", description: "sqlite, the default, or a PostgreSQL URL."}
    listen: {ref: text, description: "The server's host and port, such as 127.0.0.1:7420"}
    agent_listen: {ref: text, description: "A second host and port, which serves agents and no API."}
    tls:
      description: Makes the server speak HTTPS.
      required: [cert, key]
      properties:
        cert: {ref: text, description: The path of a PEM certificate.}
        key: {ref: text, description: The path of its key.}
    drain: {ref: duration, description: How long a stopping server waits for its calls and programs.}
    public_url: {ref: text, description: Where people reach Behest.}
    agent_url: {ref: text, description: Where agents reach Behest.}
    hold: {ref: duration, description: How long an agent's held call blocks.}
    retain: {ref: duration, description: "Erases a run's data this long after it ends, unless its task has a retain of its own."}
    control_files: {ref: texts, description: Patterns for more files whose changes by a sandbox always wait for a person.}
    max_processes: {type: integer, minimum: 1, maximum: 4096, description: How many processes of MCP servers may run at once.}
    connectors:
      description: The systems that Behest reaches, by name.
      type: object
      propertyNames: {pattern: "^[a-z0-9][a-z0-9-]{0,31}$"}
      additionalProperties: {ref: connector}
    roles:
      description: The ceilings on what people may permit, by name.
      type: object
      additionalProperties:
        required: [permits]
        properties:
          permits: {ref: permits, description: All that a run of this role may ever do.}
          budget: {ref: budget, description: Shared by all runs of this role. No approval lifts it.}
    policy: {ref: policy, description: Rules that deny or hold calls.}
    notify: {several: {ref: receiver}, description: "Who is told of requests, answers, ends and expiries."}
    telemetry: {ref: telemetry}
    console: {ref: console}
connector:
  properties:
    mcp: {ref: mcp}
    http:
      description: An HTTP API.
      required: [url]
      properties:
        url: {ref: text, description: The API's base.}
        openapi: {ref: text, description: The path of its OpenAPI document.}
        headers: &headers {ref: settings, description: "Sent with each request. A value may hold credential://NAME."}
        auth: {ref: auth}
        fails_when: &fails_when {ref: expression, description: "Holds if a reply with a status of 2xx reports a failure. It reads body, status, headers and args."}
        response_headers: &response_headers {ref: texts, description: "The reply's headers to give. The result is then {status, headers, body}."}
        as_bytes: &as_bytes {type: boolean, description: "Gives any reply's body as a bytes value, text too, and with no base64."}
    model:
      description: A model behind an OpenAI-compatible or an Anthropic API.
      required: [api, name]
      properties:
        api: {enum: [openai, anthropic], description: The API's kind.}
        name: {ref: text, description: The model's name.}
        url: {ref: text, description: "The API's base, with its version. The default is the vendor's."}
        key: {ref: text, description: "The API key, as credential://NAME."}
        headers: *headers
        price:
          description: The cost of a million tokens.
          required: [input, output, unit]
          properties:
            input: {ref: amount}
            output: {ref: amount}
            cache_read: &cache_read {ref: amount, description: Input that is read from the cache. The default is a tenth of input.}
            cache_write: &cache_write {ref: amount, description: Input that is written to the cache. The default is 1.25 times input.}
            cache_write_1h: &cache_write_1h {ref: amount, description: "Input that is cached for an hour. The default is twice input, or 2.5 times for openai."}
            unit: {ref: text, description: The meter that is charged.}
        format: {enum: [chat, responses], description: "The API that model Acts use, with api: openai."}
        body: {type: object, description: Fields to add to each request.}
        allow: {ref: texts, description: Further fields that a client of the model endpoint may send.}
        choices: {ref: texts, description: "Other models that a client of the model endpoint may name. One that ends in * is the start of a name."}
        advisor:
          description: "The model that this one may consult, with api: anthropic."
          required: [name]
          properties:
            name: {ref: text, description: That model's name.}
            price:
              description: "The cost of a million of its tokens, in the unit of the model's price."
              required: [input, output]
              properties:
                input: {ref: amount}
                output: {ref: amount}
                cache_read: *cache_read
                cache_write: *cache_write
                cache_write_1h: *cache_write_1h
    operations: {type: object, additionalProperties: {ref: traits}, description: 'Traits by operation. "*" holds those of the rest.'}
    domain: {ref: text, description: A name that joins run.domains once a tree has a result from here.}
    account: {ref: text, description: "A name for the account that it reaches. While that stays, an edit is no account event."}
    parallel: {ref: count, description: "Calls in flight at once, across all runs."}
    rate:
      description: "Calls a second, or {max, per}, across all runs."
      type: [integer, string, object]
      required: [max, per]
      properties: {max: {ref: count}, per: {ref: duration}}
    shared_signals:
      description: A stream of OpenID Shared Signals about its account.
      required: [issuer, audience]
      properties:
        issuer: {ref: text, description: The transmitter.}
        audience: {ref: text, description: What the transmitter calls Behest.}
        subject: {ref: texts, description: "The account's identifiers, beside those that its OAuth login knows."}
        jwks_url: {ref: text, description: Where the transmitter's keys are.}
        jwks_file: {ref: text, description: The path of a file that holds them.}
mcp:
  description: An MCP server, reached by a command or at a URL.
  oneOf: [{required: [command]}, {required: [url]}]
  properties:
    command: {ref: text, description: The program.}
    args: {type: array, items: {ref: setting}, description: Its arguments.}
    env: &env {ref: settings, description: "Its variables. A value may hold credential://NAME."}
    cwd: {ref: text, description: "Its working folder, or run for that of each run."}
    log: {type: boolean, description: "Copies its standard error, which may quote calls, to the server's log."}
    sandbox:
      description: Confines the program.
      properties: {read: *read, write: {ref: texts, description: Folders or files that may be written.}, memory: *memory, disk: *disk, cpu: *cpu, processes: *processes}
    url: {ref: text, description: Its Streamable HTTP endpoint.}
    headers: *headers
    auth: {ref: auth}
    shared: {type: boolean, description: "Gives all trees one process or session of the server, in place of one each."}
auth:
  description: Logs in with OAuth.
  properties:
    client_id: {ref: text, description: "A client that you registered. Without it, Behest registers one."}
    client_secret: {ref: secret, description: "That client's secret, as credential://NAME."}
    issuer: {ref: text, description: The only authorization server that may be given that client.}
    scopes: {ref: texts, description: The scopes of the login.}
    resource: {ref: text, description: "The resource that tokens are asked for, or none."}
    params: {type: object, additionalProperties: {type: string}, description: "The provider's own parameters of a login. An empty one is left out."}
    flow: {enum: [authorization_code, client_credentials], description: client_credentials needs no person.}
    endpoints:
      description: The authorization server's, where it publishes no metadata.
      properties: {authorize: {ref: text}, token: {ref: text}, revoke: {ref: text}}
    per_grant:
      description: Gets each grant tokens of its own, and revokes them when it ends.
      required: [by]
      properties:
        by: {enum: [exchange, refresh, client_credentials], description: How a token is got.}
        scopes: {type: object, additionalProperties: {ref: texts}, description: 'Scopes by operation. "*" holds those of the rest.'}
        audience: {ref: text, description: The audience of an exchange.}
        probe:
          description: A read with which each revoked token is tried.
          type: [string, object]
          required: [op]
          properties: {op: {ref: text}, args: {type: object}}
traits:
  properties:
    effect: {ref: effect, description: The default is irreversible.}
    outward: {type: boolean, description: Its arguments leave the organisation.}
    atomic: {type: boolean, description: An error from it means that nothing happened.}
    timeout: {ref: duration, description: The time limit of one call.}
    once_within: {ref: duration, description: An identical call within this time joins the earlier one.}
    lock: {description: "Names a record. The calls on one record take turns, across runs."}
    trusted:
      description: Fields of its result that no outsider can write.
      several:
        type: [string, object]
        required: [field]
        properties:
          field: {ref: text, description: "A place in the result, such as suppliers[].iban"}
          args: {ref: args, description: Only for calls that fit these.}
    cost:
      description: What a call charges to a budget.
      several:
        required: [amount, unit]
        properties:
          amount: {ref: amount, description: A number or an expression.}
          unit: {ref: text, description: The meter that is charged.}
          units: {ref: texts, description: All that a unit which is an expression may come to.}
    on_doubt:
      description: What becomes of a call that has no outcome.
      if: {type: string}
      then: {enum: [ask, safe, compensate, indeterminate]}
      else:
        minProperties: 1
        maxProperties: 1
        properties:
          keyed:
            description: Sends it again under the same idempotency key.
            properties:
              header: {ref: text, description: The header that carries the key.}
              arg: {ref: text, description: The argument that carries the key.}
              window: {ref: duration, description: How long the provider remembers a key.}
          verify:
            description: Finds out with a read.
            required: [op, test, settle]
            properties:
              op: {ref: text, description: The read.}
              args: {ref: values, description: Its arguments.}
              test: {ref: expression, description: Holds if the call happened.}
              result: {description: What stands for the lost result.}
              settle: {ref: duration, description: A no counts only after this long.}
    method: {ref: text, description: The HTTP method of an operation that is written by hand.}
    path: {ref: text, description: "Its path, in which {name} is an argument, and {+name} one that may hold slashes."}
    description: {ref: text, description: Shown to agents.}
    input: {ref: fields, description: Its other arguments.}
    query: {ref: texts, description: The arguments to send in the query.}
    headers: {ref: texts, description: The arguments to send as the headers of the same names.}
    form: {type: boolean, description: "Sends the body URL-encoded, not as JSON."}
    multipart: {type: boolean, description: "Sends the body as multipart/form-data, in which each argument of type bytes is a file."}
    fails_when: *fails_when
    response_headers: *response_headers
    as_bytes: *as_bytes
receiver:
  oneOf: [{required: [webhook]}, {required: [slack]}, {required: [command]}]
  properties:
    webhook: {ref: text, description: The URL of a signed webhook.}
    slack: {ref: text, description: The URL of a Slack-compatible incoming webhook.}
    command: {type: array, minItems: 1, items: {ref: setting}, description: A program and its arguments. It gets the event on stdin.}
    name: {ref: text, description: A named receiver keeps its backlog when its address changes.}
    "on": {several: {enum: [request, answer, end, expiry, disk]}, description: What it is told of.}
    only:
      description: Filters.
      properties:
        kind: {several: {enum: [approval, widening, renewal, question, in_doubt, notice, changes]}, description: Kinds of request.}
        op: {ref: texts, description: "Operations, or globs of them."}
        state: {several: {enum: [done, failed, cancelled, revoked]}, description: How a run ended.}
        issuer: {ref: texts, description: Whose runs.}
    include: {several: {enum: [purpose, reasons, question, args]}, description: The payloads to send. The default is none.}
    after: {ref: duration, description: It hears only of requests that have waited this long.}
    remind:
      description: "A duration, or {every, times}, while a request stays open."
      type: [string, object]
      required: [every]
      properties: {every: {ref: duration}, times: {ref: count}}
    warn: {ref: duration, description: How long before an expiry to warn.}
    timeout: {ref: duration, description: The time limit of one try.}
    secret: {ref: secret, description: "A webhook's own signing secret, as credential://NAME."}
    headers: *headers
    env: *env
telemetry:
  description: Metrics and traces.
  properties:
    metrics:
      required: [token]
      properties:
        token: {ref: secret, description: "The token that opens /metrics, as credential://NAME."}
    traces:
      description: Sends spans by OTLP over HTTP.
      required: [endpoint]
      properties:
        endpoint: {ref: text, description: The collector's base URL.}
        protocol: {enum: [http/protobuf, http/json], description: The encoding.}
        headers: *headers
        sample: {type: [number, string], minimum: 0, maximum: 1, description: The share of runs that are traced.}
console:
  description: How people log in to the web console.
  properties:
    session: {ref: duration, description: How long a login lasts.}
    oidc:
      description: An OpenID Connect provider that vouches for people.
      required: [issuer, client_id]
      properties:
        issuer: {ref: text, description: The provider's URL.}
        client_id: {ref: text, description: The client that you registered there.}
        client_secret: {ref: secret, description: "That client's secret, as credential://NAME."}
        scopes: {ref: texts, description: The scopes to ask for beside openid.}
        claim: {ref: text, description: The claim that names a person. The default is email.}
        people: {type: object, additionalProperties: {ref: text}, description: The person for each value of that claim.}
