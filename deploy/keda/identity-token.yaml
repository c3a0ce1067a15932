# Has KEDA call lagquery with a short-lived token of a service account, in place of a shared secret.
# The rule orders-scaler in ../helm/lagquery/ci/company-values.yaml lets it in.
#
# KEDA's own chart must allow it that account's tokens, and from KEDA 2.21 on it sets their audience:
#
#   permissions:
#     operator:
#       restrict:
#         serviceAccountTokenCreationRoles:
#           - {name: orders-scaler, namespace: shop, audience: lagquery}
#
# An older KEDA gets tokens for the API server's audience, which lagquery's settings must then name.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: orders-scaler
  namespace: shop
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: lagquery-token
  namespace: shop
spec:
  boundServiceAccountToken:
    - parameter: token
      serviceAccountName: orders-scaler
