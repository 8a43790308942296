apiVersion: apps/v1
kind: Deployment
metadata: {name: too-large, namespace: blocking}
spec:
  replicas: 1
  selector:
    matchLabels: {app: too-large}
  template:
    metadata:
      labels: {app: too-large}
    spec:
      containers:
      - name: main
        image: example.com/app:1
        resources:
          requests: {cpu: 100m}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: healthy}
spec:
  replicas: 3
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
      - name: main
        image: example.com/app:1
        resources:
          requests: {cpu: 100m}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - topologyKey: kubernetes.io/hostname
            labelSelector:
              matchLabels: {app: web}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: one-per-node, namespace: latent}
spec:
  replicas: 1
  selector:
    matchLabels: {app: one-per-node}
  template:
    metadata:
      labels: {app: one-per-node}
    spec:
      containers:
      - name: main
        image: example.com/app:1
        resources:
          requests: {cpu: 100m}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - topologyKey: kubernetes.io/hostname
            labelSelector:
              matchLabels: {app: one-per-node}
