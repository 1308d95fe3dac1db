mirrors:
{{- range $registry, $endpoints := .RegistryMirrors }}
  {{ quote $registry }}:
    endpoint:
    {{- range $endpoints }}
      - {{ quote . }}
    {{- end }}
{{- end }}
