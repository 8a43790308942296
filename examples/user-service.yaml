# This service has no scheduling rule of its own. It was given the label app=platform-core for convenience,
# and three services in cluster.json keep away from that label.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: user-service
spec:
  replicas: 3
  selector:
    matchLabels:
      name: user-service
  template:
    metadata:
      labels:
        name: user-service
        app: platform-core
    spec:
      containers:
        - name: main
          image: example.com/user-service:1
          resources:
            requests:
              cpu: 1500m
