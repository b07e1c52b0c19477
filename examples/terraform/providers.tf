# All that differs from production: every call goes to Tailrace, with a key that means nothing to AWS.

terraform {
  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = "~> 6.46"
    }
  }
}

variable "endpoint" {
  description = "Where Tailrace listens"
  default     = "http://127.0.0.1:3000"
}

variable "secret_key" {
  description = "The server's root token, if it has one"
  default     = "any"
  sensitive   = true
}

provider "aws" {
  region                  = "us-east-1"
  access_key              = "tailrace"
  secret_key              = var.secret_key
  skip_metadata_api_check = true

  # A service that is not listed here would be called at AWS. The provider asks IAM and STS for the account,
  # and KMS for the default key; Tailrace refuses IAM and KMS, which the provider takes in its stride.
  endpoints {
    dynamodb = var.endpoint
    iam      = var.endpoint
    kms      = var.endpoint
    lambda   = var.endpoint
    sts      = var.endpoint
  }
}
