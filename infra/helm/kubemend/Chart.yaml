apiVersion: v2
name: kubemend
description: Finds the cause of Kubernetes node and network faults, repairs them, and proves that traffic flows again
type: application
version: 0.1.0
appVersion: 0.1.0
