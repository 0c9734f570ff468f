# Three servers with a disruption budget, and a client that logs the outcome of every request.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: steady
spec:
  replicas: 3
  selector: {matchLabels: {app: steady}}
  template:
    metadata: {labels: {app: steady}}
    spec:
      terminationGracePeriodSeconds: 7
      containers:
        - name: web
          image: busybox
          command: [sh, -c, 'echo served >/tmp/index.html && exec httpd -f -p 8080 -h /tmp']
          readinessProbe: {httpGet: {port: 8080}, periodSeconds: 2, timeoutSeconds: 5}
          # It goes on serving until every node has taken it out of the Service.
          lifecycle: {preStop: {sleep: {seconds: 5}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: steady
spec:
  minAvailable: 2
  selector: {matchLabels: {app: steady}}
---
apiVersion: v1
kind: Service
metadata:
  name: steady
spec:
  selector: {app: steady}
  ports: [{port: 80, targetPort: 8080}]
---
apiVersion: v1
kind: Pod
metadata:
  name: steady-client
spec:
  nodeSelector: {node-role.kubernetes.io/control-plane: ""}
  tolerations: [{operator: Exists}]
  terminationGracePeriodSeconds: 0
  containers:
    - name: client
      image: busybox
      command:
        - sh
        - -c
        - |
          until curl -sf -m 3 http://steady.default.svc.cluster.local. >/dev/null; do sleep 1; done
          while sleep 0.2; do curl -sSf -m 4 http://steady.default.svc.cluster.local. 2>&1; done
