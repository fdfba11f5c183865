apiVersion: v2
name: gputap
description: Profile and diagnose the AI jobs of any node or pod from a browser
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
