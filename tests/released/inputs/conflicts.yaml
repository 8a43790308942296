apiVersion: v1
kind: Node
metadata:
  name: node-1
  labels: {kubernetes.io/hostname: node-1}
status:
  allocatable: {cpu: '4', memory: 8Gi, pods: '110'}
---
apiVersion: v1
kind: Node
metadata:
  name: node-2
  labels: {kubernetes.io/hostname: node-2}
status:
  allocatable: {cpu: '4', memory: 8Gi, pods: '110'}
---
apiVersion: v1
kind: Node
metadata:
  name: node-3
  labels: {kubernetes.io/hostname: node-3, preferred: 'true'}
status:
  allocatable: {cpu: '4', memory: 8Gi, pods: '110'}
  images:
  - names: ['example.com/other:1']
    sizeBytes: 1000
  nodeInfo: {kubeletVersion: v1.34.3}
spec:
  taints:
  - {key: spot, value: 'true', effect: PreferNoSchedule}
---
apiVersion: v1
kind: Namespace
metadata: {name: healthy}
---
apiVersion: v1
kind: Namespace
metadata: {name: blocking}
---
apiVersion: v1
kind: Namespace
metadata: {name: latent}
---
apiVersion: v1
kind: Namespace
metadata: {name: potential}
---
apiVersion: v1
kind: Namespace
metadata: {name: waived}
---
apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: healthy, namespace: healthy}
spec:
  replicas: 1
  selector:
    matchLabels: {app: healthy}
  template:
    metadata:
      labels: {app: healthy}
    spec:
      containers:
      - name: main
        image: example.com/app:1
        resources:
          requests: {cpu: 100m}
---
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
          requests: {cpu: '64'}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: no-pool, namespace: blocking}
spec:
  replicas: 1
  selector:
    matchLabels: {app: no-pool}
  template:
    metadata:
      labels: {app: no-pool}
    spec:
      containers:
      - name: main
        image: example.com/app:1
        resources:
          requests: {cpu: 100m}
      nodeSelector: {pool: gone}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: foreign, namespace: blocking}
spec:
  replicas: 1
  selector:
    matchLabels: {app: foreign}
  template:
    metadata:
      labels: {app: foreign}
    spec:
      containers:
      - name: main
        image: example.com/app:1
        resources:
          requests: {cpu: 100m}
      schedulerName: other
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: one-per-node, namespace: latent}
spec:
  replicas: 3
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
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: typo, namespace: potential}
spec:
  replicas: 2
  selector:
    matchLabels: {app: typo}
  template:
    metadata:
      labels: {app: typo}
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
              matchLabels: {app: tpyo}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: accepted, namespace: waived}
spec:
  replicas: 1
  selector:
    matchLabels: {app: accepted}
  template:
    metadata:
      labels: {app: accepted}
    spec:
      containers:
      - name: main
        image: example.com/app:1
        resources:
          requests: {cpu: '64'}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: gateway, namespace: shop}
spec:
  replicas: 3
  selector:
    matchLabels: {app: gateway}
  template:
    metadata:
      labels: {app: gateway}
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
              matchLabels: {tier: core}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: users, namespace: shop}
spec:
  replicas: 2
  selector:
    matchLabels: {app: users}
  template:
    metadata:
      labels: {app: users, tier: core}
    spec:
      containers:
      - name: main
        image: example.com/app:1
        resources:
          requests: {cpu: 100m}
