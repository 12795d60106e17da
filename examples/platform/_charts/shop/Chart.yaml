apiVersion: v2
name: shop
description: An ordinary Helm chart, which knows nothing of the operator.
version: 1.0.0
