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
  image: CHANGE-ME/copydesk:0.1.0 # Build it from the Dockerfile. A private registry needs `initialization_commands`.
  container_name: ray
  run_options:
    - --env NVIDIA_VISIBLE_DEVICES=all
    - --env RAY_AUTH_MODE=token
    - --env RAY_AUTH_TOKEN_PATH=/home/ray/.ray/auth_token
    - --env COPYDESK_STORAGE=s3://CHANGE-ME/copydesk
    # CHANGE-ME-services is the address that deploy/compose.yaml has as LISTEN_ON.
    - --env MLFLOW_TRACKING_URI=http://CHANGE-ME-services:5000
    - --env COPYDESK_DATABASE_URL=postgresql://copydesk@CHANGE-ME-services/copydesk

head_node_type: head
available_node_types:
  head:
    resources: {}
    node_config:
      InstanceType: m7i.2xlarge
      # It needs Docker, NVIDIA's container toolkit and driver 580, as AWS's Deep Learning Base GPU images have.
      ImageId: &image ami-CHANGE-ME
      # Both roles need the bucket. The head's also starts, tags and ends instances, with iam:PassRole for the workers'.
      IamInstanceProfile: { Name: CHANGE-ME-head }
      NetworkInterfaces: &private_network
        - DeviceIndex: 0
          AssociatePublicIpAddress: false
          SubnetId: subnet-CHANGE-ME # It needs a NAT gateway, to reach the image, S3, EC2 and Hugging Face.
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
      ImageId: *image
      IamInstanceProfile: { Name: CHANGE-ME-worker }
      NetworkInterfaces: *private_network
      BlockDeviceMappings: *disk

file_mounts:
  /home/ray/.ray/auth_token: ~/.ray/auth_token
  # This folder may be empty. A file `environment` in it sets variables such as PGPASSWORD and COPYDESK_API_KEY.
  /home/ray/.copydesk-secrets: ~/.copydesk-secrets

# Ray's defaults would install another Ray over the image's.
setup_commands: []
head_setup_commands: []

# The dashboard listens on the head's loopback only. `ray dashboard ray_cluster.yaml` tunnels to it.
head_start_ray_commands:
  - ray stop
  - >-
    set -a; [ ! -f ~/.copydesk-secrets/environment ] || . ~/.copydesk-secrets/environment;
    ray start --head --port=6379 --dashboard-host=127.0.0.1 --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - >-
    set -a; [ ! -f ~/.copydesk-secrets/environment ] || . ~/.copydesk-secrets/environment;
    ray start --address=$RAY_HEAD_IP:6379
