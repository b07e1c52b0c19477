# A table as production has it, and a function that is called with its changes.

variable "indexes" {
  description = "Each global index's name, with its partition attributes and its sort attributes"
  type        = map(object({ partition = list(string), sort = list(string) }))
  default = {
    by-status = { partition = ["status"], sort = ["placed_at"] }
  }
}

variable "stream_view_type" {
  default = "NEW_AND_OLD_IMAGES"
}

variable "table_class" {
  default = "STANDARD_INFREQUENT_ACCESS"
}

variable "kms_key_arn" {
  default = "arn:aws:kms:us-east-1:000000000000:key/11111111-1111-1111-1111-111111111111"
}

variable "recovery_days" {
  default = 14
}

variable "expires" {
  description = "Whether orders are removed at their `expires_at`"
  default     = true
}

variable "batch_size" {
  default = 50
}

variable "tags" {
  type    = map(string)
  default = { team = "checkout", stage = "production" }
}

locals {
  indexed = flatten([for index in var.indexes : concat(index.partition, index.sort)])
}

resource "aws_dynamodb_table" "orders" {
  name             = "orders"
  billing_mode     = "PAY_PER_REQUEST"
  hash_key         = "customer"
  range_key        = "id"
  table_class      = var.table_class
  stream_enabled   = true
  stream_view_type = var.stream_view_type
  tags             = var.tags

  dynamic "attribute" {
    for_each = toset(concat(["customer", "id", "placed_at"], local.indexed))
    content {
      name = attribute.value
      type = "S"
    }
  }

  local_secondary_index {
    name               = "by-date"
    range_key          = "placed_at"
    projection_type    = "INCLUDE"
    non_key_attributes = ["total"]
  }

  dynamic "global_secondary_index" {
    for_each = var.indexes
    iterator = index
    content {
      name            = index.key
      projection_type = "ALL"

      dynamic "key_schema" {
        for_each = concat(index.value.partition, index.value.sort)
        content {
          attribute_name = key_schema.value
          key_type       = contains(index.value.partition, key_schema.value) ? "HASH" : "RANGE"
        }
      }
    }
  }

  ttl {
    enabled        = var.expires
    attribute_name = "expires_at"
  }

  server_side_encryption {
    enabled     = true
    kms_key_arn = var.kms_key_arn
  }

  point_in_time_recovery {
    enabled                 = true
    recovery_period_in_days = var.recovery_days
  }
}

resource "aws_dynamodb_contributor_insights" "orders" {
  table_name = aws_dynamodb_table.orders.name
}

resource "aws_lambda_event_source_mapping" "ship" {
  event_source_arn               = aws_dynamodb_table.orders.stream_arn
  function_name                  = "ship"
  starting_position              = "TRIM_HORIZON"
  batch_size                     = var.batch_size
  maximum_retry_attempts         = 5
  bisect_batch_on_function_error = true
  function_response_types        = ["ReportBatchItemFailures"]
  tags                           = var.tags

  filter_criteria {
    filter {
      pattern = jsonencode({ eventName = ["INSERT"] })
    }
  }
}

output "stream_arn" {
  value = aws_dynamodb_table.orders.stream_arn
}
