apiVersion: v2
name: schedaudit
description: Finds Kubernetes scheduling conflicts, names the culprit and offers a verified fix
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.30.0-0"
