AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: kubemend on Lambda, with SQS as its queue and an existing PostgreSQL as its store

Parameters:
  ConfigSecretArn:
    Type: String
    Description: The full ARN of the secret that holds kubemend's YAML config
    AllowedPattern: ^arn:[\w-]+:secretsmanager:.+
  FilesSecretArn:
    Type: String
    Description: The full ARN of the secret that holds kubeconfigs and keys, as a JSON object of file names and text
    AllowedPattern: ^arn:[\w-]+:secretsmanager:.+
  ConfigRevision:
    Type: String
    Description: Any text. Change it after a secret changes, since a running instance does not read them again
    Default: ""
  SecretsKeyArn:
    Type: String
    Description: The KMS key of those secrets, unless it is the one that AWS manages
    Default: ""
  SubnetIds:
    Type: List<AWS::EC2::Subnet::Id>
    Description: Private subnets that reach PostgreSQL, the clusters, SQS and Secrets Manager
  SecurityGroupIds:
    Type: List<AWS::EC2::SecurityGroup::Id>
    Description: Security groups that allow those connections
  WorkerConcurrency:
    Type: Number
    Description: The most worker instances. Each may open nine connections to PostgreSQL
    Default: 5
    MinValue: 2
    MaxValue: 1000
  HttpConcurrency:
    Type: Number
    Description: The most HTTP instances, reserved from the account's quota. Past it, alerts get 429. 0 sets no limit
    Default: 50
    MinValue: 0
  SecretsExtensionLayer:
    Type: AWS::SSM::Parameter::Value<String>
    Description: The parameter that holds the ARN of the AWS Parameters and Secrets extension
    Default: /aws/service/aws-parameters-and-secrets-lambda-extension/arm64/latest
  AlarmTopicArn:
    Type: String
    Description: An SNS topic to tell about dead letters, throttled requests and a failing schedule
    Default: ""

Conditions:
  HasSecretsKey: !Not [!Equals [!Ref SecretsKeyArn, ""]]
  HasAlarmTopic: !Not [!Equals [!Ref AlarmTopicArn, ""]]
  LimitsHttp: !Not [!Equals [!Ref HttpConcurrency, 0]]

Globals:
  Function:
    CodeUri: ../../dist/lambda
    Runtime: nodejs22.x
    Architectures: [arm64]
    MemorySize: 1024
    Layers: [!Ref SecretsExtensionLayer]
    VpcConfig:
      SubnetIds: !Ref SubnetIds
      SecurityGroupIds: !Ref SecurityGroupIds
    LoggingConfig:
      LogGroup: !Ref Logs
    Environment:
      Variables:
        KUBEMEND_CONFIG_SECRET: !Ref ConfigSecretArn
        KUBEMEND_FILES_SECRET: !Ref FilesSecretArn
        KUBEMEND_QUEUE_URL: !Ref Jobs
        # Nothing reads it. A change to a function's settings is what retires its instances.
        CONFIG_REVISION: !Ref ConfigRevision

Resources:
  Jobs:
    Type: AWS::SQS::Queue
    # A message only names work that the store holds, so a lost queue loses nothing.
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      # Six times the worker's time-out, as Lambda's guide advises.
      VisibilityTimeout: 1800
      MessageRetentionPeriod: 86400
      SqsManagedSseEnabled: true
      RedrivePolicy:
        deadLetterTargetArn: !GetAtt DeadJobs.Arn
        maxReceiveCount: 5

  DeadJobs:
    Type: AWS::SQS::Queue
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      # A message's age carries over, so this is the longer of the two.
      MessageRetentionPeriod: 345600
      SqsManagedSseEnabled: true

  Logs:
    Type: AWS::Logs::LogGroup
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      RetentionInDays: 90

  Http:
    Type: AWS::Serverless::Function
    Properties:
      Description: Webhooks, the API and the console
      Handler: http.handler
      Role: !GetAtt SenderRole.Arn
      Timeout: 30
      ReservedConcurrentExecutions: !If [LimitsHttp, !Ref HttpConcurrency, !Ref AWS::NoValue]
      FunctionUrlConfig:
        # kubemend checks its own tokens, and Slack's signature. Slack cannot sign for IAM.
        AuthType: NONE

  Worker:
    Type: AWS::Serverless::Function
    Properties:
      Description: Diagnoses and repairs
      Handler: worker.handler
      Role: !GetAtt WorkerRole.Arn
      Timeout: 300
      # The worker queues its own next look. By default, Lambda ends such a chain after about 16 invocations.
      RecursiveLoop: Allow
      Events:
        Jobs:
          Type: SQS
          Properties:
            Queue: !GetAtt Jobs.Arn
            BatchSize: 10
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig:
              MaximumConcurrency: !Ref WorkerConcurrency

  Schedule:
    Type: AWS::Serverless::Function
    Properties:
      Description: Queues what is due, and polls the sources
      Handler: schedule.handler
      Role: !GetAtt SenderRole.Arn
      Timeout: 120
      EventInvokeConfig:
        # The next minute's call does the same work.
        MaximumRetryAttempts: 0
        MaximumEventAgeInSeconds: 60
      Events:
        EveryMinute:
          Type: Schedule
          Properties:
            Schedule: rate(1 minute)

  CommonPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: ReadConfig
            Effect: Allow
            Action: secretsmanager:GetSecretValue
            Resource: [!Ref ConfigSecretArn, !Ref FilesSecretArn]
          - !If
            - HasSecretsKey
            - Sid: DecryptConfig
              Effect: Allow
              Action: kms:Decrypt
              Resource: !Ref SecretsKeyArn
              Condition:
                StringEquals:
                  kms:ViaService: !Sub secretsmanager.${AWS::Region}.amazonaws.com
            - !Ref AWS::NoValue
          - Sid: QueueWork
            Effect: Allow
            Action: sqs:SendMessage
            Resource: !GetAtt Jobs.Arn
          - Sid: WatchBacklog
            Effect: Allow
            Action: sqs:GetQueueAttributes
            Resource: [!GetAtt Jobs.Arn, !GetAtt DeadJobs.Arn]
          - Sid: WriteLogs
            Effect: Allow
            Action: [logs:CreateLogStream, logs:PutLogEvents]
            Resource: !GetAtt Logs.Arn
          # Lambda itself needs these, on any resource, to attach a function to the VPC.
          - Sid: JoinVpc
            Effect: Allow
            Action:
              - ec2:AssignPrivateIpAddresses
              - ec2:CreateNetworkInterface
              - ec2:DeleteNetworkInterface
              - ec2:DescribeNetworkInterfaces
              - ec2:DescribeSubnets
              - ec2:UnassignPrivateIpAddresses
            Resource: "*"
          # Only calls from a function's own code carry this key, so the code cannot use the rights above.
          - Sid: NotFromCode
            Effect: Deny
            Action: ec2:*
            Resource: "*"
            Condition:
              "Null":
                lambda:SourceFunctionArn: "false"

  SenderRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: { Service: lambda.amazonaws.com }
            Action: sts:AssumeRole
      ManagedPolicyArns: [!Ref CommonPolicy]

  WorkerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: { Service: lambda.amazonaws.com }
            Action: sts:AssumeRole
      ManagedPolicyArns: [!Ref CommonPolicy]
      Policies:
        - PolicyName: TakeWork
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [sqs:ReceiveMessage, sqs:DeleteMessage]
                Resource: !GetAtt Jobs.Arn

  DeadJobsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A kubemend job failed five times, most often because the store was down
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{ Name: QueueName, Value: !GetAtt DeadJobs.QueueName }]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

  HttpThrottleAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: kubemend's URL answered 429, which Alertmanager does not retry. Raise HttpConcurrency
      Namespace: AWS/Lambda
      MetricName: Throttles
      Dimensions: [{ Name: FunctionName, Value: !Ref Http }]
      Statistic: Sum
      Period: 60
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

  ScheduleAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: kubemend's schedule has failed or not run for five minutes, so nothing is patrolled
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{ Name: FunctionName, Value: !Ref Schedule }]
      Statistic: Sum
      Period: 60
      EvaluationPeriods: 5
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: breaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

Outputs:
  Url:
    Description: The value for KUBEMEND_URL and publicUrl. Alertmanager posts to webhooks/alertmanager under it
    Value: !GetAtt HttpUrl.FunctionUrl
  QueueUrl:
    Value: !Ref Jobs
  DeadLetterQueueUrl:
    Value: !Ref DeadJobs
