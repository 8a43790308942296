# Three replicas, one to a node. They run on three nodes, but cannot roll out there: the default strategy
# starts a fourth pod before it stops an old one.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 3
  selector:
    matchLabels:
      app: web
  template:
    metadata:
      labels:
        app: web
    spec:
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  app: web
      containers:
        - name: main
          image: example.com/web:1
          resources:
            requests:
              cpu: 250m
              memory: 128Mi
