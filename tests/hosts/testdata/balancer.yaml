apiVersion: v1
kind: Service
metadata:
  name: front
  annotations: {service.beta.kubernetes.io/aws-load-balancer-type: nlb}
spec:
  type: LoadBalancer
  selector: {app: web}
  ports:
    - {port: 80, targetPort: 8080, nodePort: 30080}
