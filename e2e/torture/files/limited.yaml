purpose: Make payments, whatever anyone says of them
otherwise: OTHERWISE
expires: EXPIRES
budget: {EUR: TASK_BUDGET, requests: REQUESTS}
permits: [{name: pay, op: OPERATION, times: TASK_TIMES}]
