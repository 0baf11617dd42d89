# ray_cluster.yaml for KubeRay 1.6 or later. The image is yours: Ray 2.61 with copydesk installed.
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
              - { name: MLFLOW_TRACKING_URI, value: "http://mlflow:5000" }
              - { name: RAY_USAGE_STATS_ENABLED, value: "0" }
              # Tells copydesk's checks how far the cluster can grow: maxReplicas × GPUs per worker.
              - { name: COPYDESK_AUTOSCALER_GPUS, value: "8" }
              - name: COPYDESK_ES_API_KEY
                valueFrom:
                  secretKeyRef: { name: copydesk, key: elasticsearch-api-key }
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
