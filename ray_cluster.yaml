# A CPU head and autoscaling GPU workers on AWS. Fill in every CHANGE-ME, then see docs/cluster.md.
cluster_name: copydesk
max_workers: 8
idle_timeout_minutes: 10

provider:
  type: aws
  region: us-east-1
  use_internal_ips: true # no public addresses: run `ray up` from inside the VPC, or over a VPN

auth:
  ssh_user: ubuntu

docker:
  image: rayproject/ray:2.61.0-py311-gpu
  container_name: ray
  run_options:
    - --env RAY_AUTH_MODE=token
    - --env RAY_AUTH_TOKEN_PATH=/home/ray/.ray/auth_token
    - --env RAY_USAGE_STATS_ENABLED=0
    - --env COPYDESK_STORAGE=s3://CHANGE-ME/copydesk
    - --env MLFLOW_TRACKING_URI=http://CHANGE-ME.internal:5000
    # For `--knowledge https://CHANGE-ME.internal:9200`. The key is read from the file in setup_commands.
    - --env COPYDESK_ES_CA_FILE=/home/ray/.copydesk-secrets/elasticsearch-ca.crt

head_node_type: head
available_node_types:
  head:
    resources: {}
    node_config:
      InstanceType: m7i.2xlarge
      # The role needs the bucket, and on the head the right to start and stop instances.
      IamInstanceProfile: { Name: CHANGE-ME-head }
      NetworkInterfaces: &private_network
        - DeviceIndex: 0
          AssociatePublicIpAddress: false
          SubnetId: subnet-CHANGE-ME
          # A group that admits only its own members, and SSH from your VPN. Left out, Ray makes one with SSH open to all.
          Groups: [sg-CHANGE-ME]
      BlockDeviceMappings: &disk
        - DeviceName: /dev/sda1
          Ebs: { VolumeSize: 200, VolumeType: gp3, Encrypted: true }
  gpu:
    min_workers: 0
    max_workers: 8
    resources: { CPU: 8, GPU: 1 }
    node_config:
      InstanceType: g6.2xlarge
      IamInstanceProfile: { Name: CHANGE-ME-worker }
      NetworkInterfaces: *private_network
      BlockDeviceMappings: *disk

file_mounts:
  /home/ray/copydesk: .
  /home/ray/.ray/auth_token: ~/.ray/auth_token
  /home/ray/.copydesk-secrets: ~/.copydesk-secrets # elasticsearch-ca.crt and elasticsearch-api-key
rsync_exclude: ["**/.git", "**/.venv", "**/.copydesk"]

setup_commands:
  - pip install --constraint ~/copydesk/constraints.txt ~/copydesk
  - echo 'export COPYDESK_ES_API_KEY=$(cat ~/.copydesk-secrets/elasticsearch-api-key)' >> ~/.bashrc

# The dashboard listens on the head's loopback only. `ray dashboard ray_cluster.yaml` tunnels to it.
head_start_ray_commands:
  - ray stop
  - ray start --head --port=6379 --dashboard-host=127.0.0.1 --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379
