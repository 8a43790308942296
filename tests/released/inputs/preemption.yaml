apiVersion: v1
kind: Node
metadata:
  name: node-1
  labels: {kubernetes.io/hostname: node-1}
status:
  allocatable: {cpu: '4', memory: 8Gi, pods: '110'}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: high}
value: 1000
---
apiVersion: v1
kind: Pod
metadata: {name: filler, namespace: default, uid: '1'}
spec:
  nodeName: node-1
  containers:
  - name: main
    image: example.com/app:1
    resources:
      requests: {cpu: '4'}
status: {phase: Running}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: urgent, namespace: default}
spec:
  replicas: 1
  selector:
    matchLabels: {app: urgent}
  template:
    metadata:
      labels: {app: urgent}
    spec:
      containers:
      - name: main
        image: example.com/app:1
        resources:
          requests: {cpu: 100m}
      priorityClassName: high
