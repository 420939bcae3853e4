# Lets Argo CD judge ManifestWorks. Merge it into the ConfigMap argocd-cm.
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
  namespace: argocd
data:
  resource.customizations.health.work.open-cluster-management.io_ManifestWork: |
    ---@type table<string, {status: string, message: string}>
    local current = {}
    for _, condition in ipairs(obj.status and obj.status.conditions or {}) do
      if condition.observedGeneration == obj.metadata.generation then
        current[condition.type] = condition
      end
    end

    ---@param name string
    ---@return boolean
    local function holds(name)
      return current[name] ~= nil and current[name].status == "True"
    end

    if holds("Stalled") then
      return { status = "Degraded", message = current.Stalled.message }
    elseif (obj.metadata.annotations or {})["kubework.dev/suspend"] == "true" then
      return { status = "Suspended", message = "the work is suspended" }
    elseif current.Ready ~= nil then
      return { status = holds("Ready") and "Healthy" or "Progressing", message = current.Ready.message }
    elseif holds("Applied") and holds("Available") then
      -- Open Cluster Management's agent says no more than this.
      return { status = "Healthy", message = current.Available.message }
    end
    return { status = "Progressing", message = "waiting for the agent" }
