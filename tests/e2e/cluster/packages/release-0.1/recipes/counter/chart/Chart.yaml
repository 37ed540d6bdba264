apiVersion: v2
name: counter
version: 1.0.0
