groups:
  - name: gpuwhy
    rules:
      - alert: GpuJobDead
        expr: gpuwhy_finding{id=~"hang|job-failed"}
        annotations:
          summary: "Job {{ $labels.job_id }}: {{ $labels.id }}, rank {{ $labels.rank }}"
      - alert: GpuStalled
        expr: gpuwhy_gpu_finding{id="stalled"}
        for: 10m
        annotations:
          summary: "GPU {{ $labels.gpu }} of {{ $labels.host }} has stopped working"
      - alert: GpuHostSilent
        expr: gpuwhy_finding{id="silent-host"}
        for: 2m
        annotations:
          summary: "A host of job {{ $labels.job_id }} has stopped reporting"
      - alert: GpuJobMemoryGrowing
        expr: gpuwhy_finding{id="memory-growth"}
        for: 30m
        annotations:
          summary: "Memory keeps growing: {{ $labels.host }} {{ $labels.job_id }}"
