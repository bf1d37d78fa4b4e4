# Three nodes with TLS and tokens. It needs the Secret octrail-keys, and an image
# that you have built and pushed. See docs/deployment.md.
apiVersion: v1
kind: Service
metadata:
  name: octrail # for clients
  labels: {app.kubernetes.io/name: octrail}
spec:
  selector: {app.kubernetes.io/name: octrail}
  ports:
    - {name: grpc, port: 7420, targetPort: grpc}
    - {name: https, port: 7421, targetPort: https}
---
apiVersion: v1
kind: Service
metadata:
  name: octrail-nodes # gives each pod a name
  labels: {app.kubernetes.io/name: octrail}
spec:
  clusterIP: None
  publishNotReadyAddresses: true # none is ready until they have found each other
  selector: {app.kubernetes.io/name: octrail}
  ports:
    - {name: grpc, port: 7420, targetPort: grpc}
    - {name: https, port: 7421, targetPort: https}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: octrail
  labels: {app.kubernetes.io/name: octrail}
spec:
  maxUnavailable: 1 # however many nodes there are, any two may share a group
  selector:
    matchLabels: {app.kubernetes.io/name: octrail}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: octrail
  labels: {app.kubernetes.io/name: octrail}
spec:
  replicas: 3
  serviceName: octrail-nodes
  podManagementPolicy: Parallel # the first founds the cluster only once the others answer; updates still go one by one
  minReadySeconds: 15
  selector:
    matchLabels: {app.kubernetes.io/name: octrail}
  template:
    metadata:
      labels: {app.kubernetes.io/name: octrail}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway # a cluster may have no zones
          labelSelector:
            matchLabels: {app.kubernetes.io/name: octrail}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app.kubernetes.io/name: octrail}
      containers:
        - name: octrail
          image: octrail:local
          args:
            - serve
            - --data=/var/lib/octrail/data
            - --listen=0.0.0.0:7420
            - --advertise=$(POD_IP) # its name might still lead to the pod before it
            - --name=$(POD_NAME)
            - --join=octrail-0.octrail-nodes:7420,octrail-1.octrail-nodes:7420,octrail-2.octrail-nodes:7420
            - --memory=2GiB
            - --auth
            - --tls-cert=/etc/octrail/node.pem
            - --tls-key=/etc/octrail/node.key
            - --tls-ca=/etc/octrail/ca.pem
            - --gossip-key=/etc/octrail/gossip.key
            - --log-format=json
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            - name: OCTRAIL_ZONE # empty, and so unset, unless the pod has been given this label
              valueFrom: {fieldRef: {fieldPath: "metadata.labels['topology.kubernetes.io/zone']"}}
          ports:
            - {name: grpc, containerPort: 7420}
            - {name: https, containerPort: 7421}
            - {name: peer, containerPort: 7422}
            - {name: gossip, containerPort: 7423}
            - {name: gossip-udp, containerPort: 7423, protocol: UDP}
          # This answers during a recovery too, so there is no need for a startup probe.
          livenessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: "2", memory: 3Gi}
            limits: {memory: 3Gi} # 1.5 times --memory
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/octrail}
            - {name: keys, mountPath: /etc/octrail, readOnly: true}
      volumes:
        - name: keys
          secret: {secretName: octrail-keys, defaultMode: 288} # 0440
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 100Gi}
