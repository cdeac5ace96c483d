apiVersion: v2
name: rsinfer
description: Watches cameras with rsinfer, shared out over GPUs
version: 0.1.0
appVersion: 0.1.0
