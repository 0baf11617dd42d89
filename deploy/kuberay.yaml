# ray_cluster.yaml for KubeRay 1.6 or later. Build the image from the Dockerfile.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: copydesk
spec:
  rayVersion: "2.61.0"
  authOptions:
    mode: token
  enableInTreeAutoscaling: true
  headGroupSpec:
    serviceType: ClusterIP
    rayStartParams: {}
    template:
      spec:
        containers:
          - name: ray
            image: CHANGE-ME/copydesk:0.1.0
            resources:
              limits: { cpu: "4", memory: 16Gi }
            env: &environment
              - { name: COPYDESK_STORAGE, value: "s3://CHANGE-ME/copydesk" }
              # CHANGE-ME-services is the address that deploy/compose.yaml has as LISTEN_ON.
              - { name: MLFLOW_TRACKING_URI, value: "http://CHANGE-ME-services:5000" }
              - { name: COPYDESK_DATABASE_URL, value: "postgresql://copydesk@CHANGE-ME-services/copydesk" }
              # Tells copydesk's checks how far the cluster can grow: maxReplicas × GPUs per worker.
              - { name: COPYDESK_AUTOSCALER_GPUS, value: "8" }
              - name: COPYDESK_ES_API_KEY
                valueFrom:
                  secretKeyRef: { name: copydesk, key: elasticsearch-api-key, optional: true }
            # Each key of this secret becomes a variable, such as PGPASSWORD and COPYDESK_API_KEY.
            envFrom: &secrets
              - secretRef: { name: copydesk-environment, optional: true }
  workerGroupSpecs:
    - groupName: gpu
      replicas: 0
      minReplicas: 0
      maxReplicas: 8
      rayStartParams: {}
      template:
        spec:
          containers:
            - name: ray
              image: CHANGE-ME/copydesk:0.1.0
              resources:
                limits: { cpu: "8", memory: 32Gi, nvidia.com/gpu: "1" }
              env: *environment
              envFrom: *secrets
